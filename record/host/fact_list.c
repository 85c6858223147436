#include "record/host/fact_list.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/file.h"
#include "libcommon/base/version.h"
#include "record/host/folder.h"
#include "record/host/machine.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

void fact_list_add(fact_list *facts, const char *key, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vec_push(facts, (struct fact){ xstrdup(key), xvasprintf(format, args) });
	va_end(args);
}

void fact_list_deinit(fact_list *facts)
{
	vec_for_each(fact, facts) {
		free(fact->key);
		free(fact->value);
	}
	vec_deinit(facts);
}

static void describe_cpu(fact_list *facts)
{
	AUTO_FREE char *model = file_read_value("/proc/cpuinfo", "model name");
	AUTO_FREE char *maker = model ? NULL : file_read_value("/proc/cpuinfo", "CPU implementer");
	AUTO_FREE char *part = model ? NULL : file_read_value("/proc/cpuinfo", "CPU part");
	if (model)
		fact_list_add(facts, FACT_CPU_MODEL, "%s", model);
	else if (maker && part)
		fact_list_add(facts, FACT_CPU_MODEL, "implementer %s, part %s", maker, part);
	AUTO_VEC u32_vec online = { 0 };
	machine_list_cpus("online", &online);
	fact_list_add(facts, FACT_CPUS, "%zu", online.len);

	AUTO_FOLDER struct folder names = folder_list(CPU_DIR "/vulnerabilities");
	vec_for_each(name, &names) {
		AUTO_FREE char *state = file_read_line(CPU_DIR "/vulnerabilities/%s", *name);
		AUTO_FREE char *key = xasprintf(FACT_MITIGATION_PREFIX "%s", *name);
		if (state)
			fact_list_add(facts, key, "%s", state);
	}
}

void fact_list_add_machine(fact_list *facts)
{
	fact_list_add(facts, FACT_RECORDER, "krec " PROGRAM_VERSION);
	fact_list_add(facts, FACT_ARCH, "%s", arch_name(arch_of_host()));
	struct utsname names;
	if (uname(&names) == 0) {
		fact_list_add(facts, FACT_HOST, "%s", names.nodename);
		fact_list_add(facts, FACT_KERNEL, "%s", names.release);
		fact_list_add(facts, FACT_KERNEL_VERSION, "%s", names.version);
	}
	const struct build_id id = machine_read_build_id("");
	if (id.size)
		fact_list_add(facts, FACT_KERNEL_BUILD_ID, "%s", build_id_format(&id).text);
	AUTO_FREE char *os = file_read_value("/etc/os-release", "PRETTY_NAME");
	if (os)
		fact_list_add(facts, FACT_OS, "%s", os);
	fact_list_add(facts, FACT_MEMORY, "%" PRIu64,
		      (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize());
	struct tm local;
	char offset[8];
	if (localtime_r(&(time_t){ time(NULL) }, &local) &&
	    strftime(offset, sizeof(offset), "%z", &local))
		fact_list_add(facts, FACT_UTC_OFFSET, "%s", offset);
	describe_cpu(facts);
}
