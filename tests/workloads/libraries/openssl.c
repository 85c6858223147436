/* Digests, ciphers and the arithmetic of keys. */
#include "driver.h"

#include <openssl/bn.h>
#include <openssl/evp.h>

static void work(void)
{
	static unsigned char in[768], out[1024], key[64];
	static const char *const digests[] = { "SHA512", "SHA256", "SHA1", "MD5", "SHA3-256" };
	static const char *const ciphers[] = { "AES-256-GCM", "ChaCha20-Poly1305", "AES-128-CBC",
					       "AES-128-CTR", "AES-128-XTS" };
	static EVP_MD *digest[5];
	static EVP_CIPHER *cipher[5];
	static BIGNUM *numbers[4];
	static BN_CTX *scratch;
	if (!scratch) {
		scratch = BN_CTX_new();
		fill(in, sizeof(in));
		fill(key, sizeof(key));
		for (int i = 0; i < 5; i++) {
			CHECK(digest[i] = EVP_MD_fetch(NULL, digests[i], NULL));
			CHECK(cipher[i] = EVP_CIPHER_fetch(NULL, ciphers[i], NULL));
		}
		for (int i = 0; i < 4; i++)
			numbers[i] = BN_bin2bn(in + 128 * i, i == 2 ? 4 : 128, NULL);
		BN_set_bit(numbers[3], 0);
	}
	for (int i = 0; i < 5; i++) {
		int size;
		EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
		CHECK(EVP_EncryptInit_ex(context, cipher[i], NULL, key, in));
		CHECK(EVP_EncryptUpdate(context, out, &size, in, sizeof(in)));
		CHECK(EVP_EncryptFinal_ex(context, out + size, &size));
		EVP_CIPHER_CTX_free(context);
		CHECK(EVP_Digest(in, 300, out, NULL, digest[i], NULL));
	}
	CHECK(BN_mod_exp_mont_consttime(numbers[0], numbers[1], numbers[2], numbers[3], scratch,
					NULL));
	EVP_PKEY *pair = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	CHECK(pair);
	EVP_PKEY_free(pair);
}
