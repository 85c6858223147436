#include "record/host/proc.h"

#include "libcommon/base/clock.h"
#include "libcommon/linux/lines.h"
#include "record/host/system_file.h"

#include <limits.h>
#include <unistd.h>

static uint32_t last_number(struct cursor *line)
{
	uint64_t value = 0;
	while (lines_rest(line).len)
		value = lines_number(line, 10);
	return (uint32_t)value;
}

bool proc_read_status(uint32_t tid, struct proc_status *ret)
{
	AUTO_BUFFER struct buffer text = { 0 };
	*ret = (struct proc_status){ 0 };
	if (!system_file_read(SYSTEM_STATUS, tid, "", &text))
		return false;
	struct cursor in = cursor_make(text.data, text.len);
	for (struct cursor line; lines_next(&in, &line);) {
		const struct span key = lines_word(&line);
		if (span_equals(key, "State:") && lines_rest(&line).len)
			ret->state = (char)cursor_u8(&line);
		else if (span_equals(key, "Tgid:"))
			ret->pid = ret->namespace_pid = last_number(&line);
		else if (span_equals(key, "PPid:"))
			ret->parent_pid = last_number(&line);
		else if (span_equals(key, "NStgid:"))
			ret->namespace_pid = last_number(&line);
		else if (span_equals(key, "Uid:"))
			ret->uid = last_number(&line);
		else if (span_equals(key, "Threads:"))
			ret->threads = last_number(&line);
		else if (span_equals(key, "voluntary_ctxt_switches:") ||
			 span_equals(key, "nonvoluntary_ctxt_switches:"))
			ret->switches += lines_number(&line, 10);
		else if (span_equals(key, "VmSize:"))
			ret->has_memory = true;
	}
	return ret->pid != 0;
}

bool proc_read_comm(uint32_t tid, char comm[TASK_COMM_SIZE])
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (!system_file_read(SYSTEM_COMM, tid, "", &text) || !text.len)
		return false;
	text.len = MIN(text.len, (size_t)TASK_COMM_SIZE) - 1;
	memcpy(comm, buffer_text(&text), text.len + 1);
	return true;
}

bool proc_read_stat(uint32_t pid, struct proc_stat *ret)
{
	enum {
		FIELD_AFTER_COMM = 3,
		FIELD_START_TIME = 22,
		FIELD_CODE_START = 26
	};
	AUTO_BUFFER struct buffer text = { 0 };
	const char *rest = system_file_read(SYSTEM_THREAD_STAT, pid, "", &text)
				   ? strrchr(buffer_text(&text), ')')
				   : NULL;
	if (!rest)
		return false;
	struct cursor line = cursor_make(rest + 1, strlen(rest + 1));
	for (int field = FIELD_AFTER_COMM; field < FIELD_START_TIME; field++)
		lines_word(&line);
	ret->start_boot_ns = lines_number(&line, 10) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	ret->start_unix_ns =
		clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + ret->start_boot_ns;
	for (int field = FIELD_START_TIME + 1; field < FIELD_CODE_START; field++)
		lines_word(&line);
	ret->code_start = lines_number(&line, 10);
	ret->code_end = lines_number(&line, 10);
	ret->stack_start = lines_number(&line, 10);
	return !line.failed;
}

uint64_t proc_count_switches(void)
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (!system_file_read(SYSTEM_CPU_TIMES, 0, "", &text))
		return 0;
	struct cursor in = cursor_make(text.data, text.len);
	for (struct cursor line; lines_next(&in, &line);)
		if (span_equals(lines_word(&line), "ctxt"))
			return lines_number(&line, 10);
	return 0;
}
