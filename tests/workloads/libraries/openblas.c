/* Routines of all three levels, in each precision, on sizes that leave remainders. */
#include "driver.h"

#include <cblas.h>

enum {
	N = 19
};

static void work(void)
{
	static double a[2 * N * N], b[2 * N * N], c[2 * N * N];
	static float x[2 * N * N], y[2 * N * N], z[2 * N * N];
	for (int i = 0; !sink && i < 2 * N * N; i++)
		a[i] = b[i] = x[i] = y[i] = (float)(1 + i % 7);
	openblas_set_num_threads(1);
	cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, N, N, N, 1, a, N, b, N, 0, c, N);
	cblas_sgemm(CblasColMajor, CblasTrans, CblasNoTrans, N, N, N, 1, x, N, y, N, 0, z, N);
	cblas_zgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, 11, N, a, a, N, b, N, b, c, N);
	cblas_cgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, 11, N, x, x, N, y, N, y, z, N);
	cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasUnit, N, N, 1, a, N, c,
		    N);
	cblas_strsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, N, 7, 1, x, N, z,
		    N);
	cblas_dgemv(CblasColMajor, CblasNoTrans, N, N, 1, a, N, b, 1, 0, c, 1);
	cblas_dger(CblasColMajor, N, N, 1, a, 1, b, 1, c, N);
	cblas_dcopy(N * N, a, 1, c, 1);
	cblas_dswap(N * N, a, 1, b, 1);
	sink += cblas_ddot(N * N, a, 1, b, 1) + cblas_dnrm2(N * N, a, 1) +
		cblas_sasum(N * N, x, 1) + cblas_idamax(N * N, a, 1);
}
