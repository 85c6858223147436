/* Every digest and every authenticated cipher that Nettle lists, and its block ciphers. */
#include "driver.h"

#include <nettle/nettle-meta.h>
#include <string.h>

static void work(void)
{
	static uint8_t in[256], out[256];
	static _Alignas(16) uint8_t context[16384];
	if (!sink)
		fill(in, sizeof(in));
	for (const struct nettle_aead *const *each = nettle_get_aeads(); *each; each++) {
		(*each)->set_encrypt_key(context, in);
		(*each)->set_nonce(context, in);
		(*each)->encrypt(context, sizeof(in), out, in);
		(*each)->digest(context, (*each)->digest_size, out);
	}
	for (const struct nettle_hash *const *each = nettle_get_hashes(); *each; each++) {
		if (strncmp((*each)->name, "sha", 3) != 0 && strcmp((*each)->name, "md5") != 0)
			continue;
		(*each)->init(context);
		(*each)->update(context, 100, in);
		(*each)->digest(context, (*each)->digest_size, out);
	}
	for (const struct nettle_cipher *const *each = nettle_get_ciphers(); *each; each++) {
		if (strncmp((*each)->name, "twofish", 7) == 0)
			continue;
		(*each)->set_encrypt_key(context, in);
		(*each)->encrypt(context, sizeof(in), out, in);
	}
}
