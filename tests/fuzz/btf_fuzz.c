/* BTF, from its bytes to a recording's types. The first byte says how much of it is a module's. */
#include "record/output/type_store.h"
#include "tests/fuzz/fuzz.h"

static int discard(void *context, const void *bytes, size_t size)
{
	(void)context, (void)bytes, (void)size;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	const size_t split = 1 + (size - 1) * (255U - data[0]) / 255;
	const struct symtab symbols = { 0 };
	struct btf btfs[2] = { 0 };
	buffer_put(&btfs[0].bytes, data + 1, split - 1);
	buffer_put(&btfs[1].bytes, data + split, size - split);
	struct type_store store = { .writer = writer_create_with(discard, NULL, WRITER_FAST) };
	for (uint32_t i = 0; i < ARRAY_SIZE(btfs); i++) {
		btf_parse(&btfs[i], i ? btfs : NULL, &symbols);
		const struct typed_object object = {
			&btfs[i], i,
			writer_put_object(store.writer, &(struct object_info){ OBJECT_KERNEL })
		};
		for (uint32_t id = btfs[i].first_id; id < btf_end_id(&btfs[i]); id++) {
			btf_size(&btfs[i], id);
			type_store_name(&store, object, btf_get(&btfs[i], id).name);
			type_store_want(&store, object, btf_get(&btfs[i], id).name, id % 2);
		}
		if (!i)
			type_store_add_current(&store, object);
		type_store_flush(&store, TYPE_STORE_BUDGET);
		type_store_put_all(&store, object);
	}
	error_destroy(writer_finish(store.writer));
	writer_destroy(store.writer);
	type_store_deinit(&store);
	btf_deinit(&btfs[1]);
	btf_deinit(&btfs[0]);
	return 0;
}
