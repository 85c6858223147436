#include "tests/fuzz/fuzz.h"

#include "report/annotate/annotation.h"
#include "report/output/views.h"
#include "report/pack/audit_view.h"
#include "report/pack/pack.h"
#include "report/pack/verify.h"
#include "report/replay/replay.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	/* Larger profiles are legal, and would only make the fuzzer slow. */
	MAX_ITEMS = 4096,
	ANNOTATED = 4,
};

static void write_views(struct selection *selection, struct catalog *catalog)
{
	static view_fn *const views[] = { table_text_write, info_text_write, info_json_write,
					  script_text_write, folded_write };
	struct output output = {
		.file = fopen("/dev/null", "we"),
		.options = { .keys = sort_keys_of(SORT_KEYS_DEFAULT), .graph = GRAPH_CALLEE },
		.selection = selection,
		.catalog = catalog,
	};
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		views[i](&output);
	buffer_deinit(&output.text);
	fclose(output.file);
}

static void annotate_some(const struct selection *selection, struct catalog *catalog)
{
	for (uint32_t i = 0; i < MIN(selection->profile->functions.len, ANNOTATED); i++) {
		const struct subject subject = subject_of_function(selection->profile, i);
		AUTO_ANNOTATION struct annotation *annotation = NULL;
		error_discard(annotation_create(selection, catalog, &subject,
						&(struct annotation_options){ 0 }, &annotation));
	}
}

/* Whatever was read must pack into an intact file with as many samples. */
static void pack_and_check(const struct selection *selection, struct catalog *catalog,
			   unsigned redactions)
{
	AUTO_SOURCE struct source packed = { .fd = memfd_create("packed", 0) };
	struct pack_result result;
	if (pack_write(selection, catalog, &(struct pack_options){ redactions }, packed.fd,
		       &result))
		abort();
	packed.size = (uint64_t)lseek(packed.fd, 0, SEEK_END);
	AUTO_BUFFER struct buffer text = { 0 };
	bool intact = false;
	if (verify_source("packed", &packed, NULL, &text, &intact) || !intact ||
	    result.samples != selection->profile->samples.len)
		abort();
}

void fuzz_replay(const uint8_t *data, size_t size)
{
	struct replay *replay =
		replay_create(&(struct replay_options){ .catalog.no_debuginfod = true });
	const bool failed = error_discard(replay_add_memory(replay, "input", data, size));
	const struct profile *profile = replay_profile(replay);
	if (!failed && profile->samples.len + profile->stacks.len < MAX_ITEMS) {
		replay_add_lines(replay);
		AUTO_SELECTION struct selection *selection =
			selection_create(profile, &(struct filter){ .all_events = true });
		annotate_some(selection, replay_catalog(replay));
		/* Packing is slow, and no parser, so it gets a share of the inputs. */
		const uint64_t dice = hashmap_hash_bytes(data, size, 0);
		if (dice % 4 == 0)
			pack_and_check(selection, replay_catalog(replay),
				       dice & 4 ? REDACT_KASLR : 0);
		write_views(selection, replay_catalog(replay));
	}
	replay_destroy(replay);

	const struct source source = source_from_memory(data, size);
	AUTO_AUDIT struct audit audit = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	if (!error_discard(audit_source("input", &source, NULL, &audit)))
		audit_put_text(&text, "input", &audit);
}
