/* Compresses a small picture with libjpeg-turbo, and decompresses it. */
#include "driver.h"

#include <stdio.h>

#include <jpeglib.h>

enum {
	SIDE = 32
};

static void work(void)
{
	static unsigned char pixels[SIDE][3 * SIDE], room[16384];
	unsigned char *bytes = room;
	unsigned long size = sizeof(room);
	struct jpeg_error_mgr errors;
	struct jpeg_compress_struct writer = { .err = jpeg_std_error(&errors) };
	if (!sink)
		fill(pixels, sizeof(pixels));
	jpeg_create_compress(&writer);
	jpeg_mem_dest(&writer, &bytes, &size);
	writer.image_width = writer.image_height = SIDE;
	writer.input_components = 3;
	writer.in_color_space = JCS_RGB;
	jpeg_set_defaults(&writer);
	jpeg_start_compress(&writer, TRUE);
	for (int y = 0; y < SIDE; y++)
		jpeg_write_scanlines(&writer, (JSAMPROW[]){ pixels[y] }, 1);
	jpeg_finish_compress(&writer);
	jpeg_destroy_compress(&writer);

	struct jpeg_decompress_struct reader = { .err = &errors };
	jpeg_create_decompress(&reader);
	jpeg_mem_src(&reader, bytes, size);
	jpeg_read_header(&reader, TRUE);
	jpeg_start_decompress(&reader);
	for (int y = 0; y < SIDE; y++)
		jpeg_read_scanlines(&reader, (JSAMPROW[]){ pixels[y] }, 1);
	jpeg_finish_decompress(&reader);
	jpeg_destroy_decompress(&reader);
}
