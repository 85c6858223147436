/* Encodes a moving pattern, one small picture at a time. */
#include "driver.h"

#include <stdint.h>
#include <x264.h>

enum {
	SIDE = 48
};

static void encode(x264_t *encoder, x264_picture_t *picture)
{
	x264_picture_t out;
	x264_nal_t *units;
	int count;
	picture->i_pts++;
	picture->img.plane[0] += picture->i_pts % 16 ? 3 : -45;
	CHECK(x264_encoder_encode(encoder, &units, &count, picture, &out) >= 0);
}

static void work(void)
{
	static x264_t *encoder;
	static x264_picture_t picture;
	static uint8_t pixels[2 * SIDE * SIDE];
	if (!encoder) {
		x264_param_t settings;
		x264_param_default_preset(&settings, "medium", "zerolatency");
		settings.i_width = settings.i_height = SIDE;
		settings.i_threads = 1;
		settings.i_log_level = X264_LOG_ERROR;
		CHECK(encoder = x264_encoder_open(&settings));
		CHECK(!x264_picture_alloc(&picture, X264_CSP_I420, SIDE, SIDE));
		fill(pixels, sizeof(pixels));
		for (size_t i = 0; i < sizeof(pixels); i++)
			pixels[i] = pixels[i] / 8 + i % SIDE * 2 + i / SIDE;
		for (int i = 0; i < 3; i++)
			picture.img.plane[i] = pixels + 100 * i;
	}
	encode(encoder, &picture);
}
