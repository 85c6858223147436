/* Products, quotients, roots and powers, of sizes that take different routines. */
#include "driver.h"

#include <gmp.h>

static void work(void)
{
	static char text[4096];
	static unsigned char bytes[1024];
	mpz_t a, b, c, d;
	mpz_inits(a, b, c, d, NULL);
	if (!bytes[0])
		fill(bytes, sizeof(bytes));
	for (size_t size = 9; size < 600; size = size * 2 + 3) {
		mpz_import(a, size, 1, 1, 0, 0, bytes);
		mpz_import(b, size * 2 / 3, 1, 1, 0, 0, bytes + 300);
		mpz_setbit(b, 0);
		mpz_mul(c, a, b);
		mpz_mul(d, a, a);
		mpz_tdiv_qr(c, d, d, b);
		mpz_mul_2exp(c, c, 37);
		mpz_submul_ui(c, a, 12345);
		sink += mpz_fdiv_ui(c, 1000003) + mpz_popcount(a);
		mpz_sqrt(d, a);
		mpz_get_str(text, 10, d);
		if (size < 100) {
			mpz_gcd(d, a, b);
			mpz_powm_ui(d, a, 65537, b);
		}
	}
	mpz_clears(a, b, c, d, NULL);
}
