#include "record/code/jit_runtimes.h"

#include "libcommon/base/text.h"

#define NODE "start node with --perf-basic-prof", "--perf-basic-prof"
#define RUBY "start ruby with --yjit-perf", "--yjit-perf"
#define LUAJIT "build LuaJIT with -DLUAJIT_USE_PERFTOOLS"
#define CHROME "start it with --no-sandbox --js-flags=--perf-basic-prof", "--perf-basic-prof"

/* CPython is not among them: -X perf names nothing but the code that it adds itself. */
static const struct jit_runtime runtimes[] = {
	{ "libjvm",
	  "run `jcmd PID Compiler.perfmap` before krec ends, or start java with "
	  "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	  .flag = "+DumpPerfMapAtExit",
	  "let the JVM exit while krec runs, or run `jcmd PID Compiler.perfmap` before krec ends",
	  "-XX:+PreserveFramePointer" },
	{ .file = "node", NODE },
	{ .file = "nodejs", NODE },
	{ .file = "libnode", NODE },
	{ .file = "deno", "start deno with --v8-flags=--perf-basic-prof", "--perf-basic-prof" },
	{ .file = "chrome", CHROME },
	{ .file = "chromium", CHROME },
	{ .file = "libcoreclr", "start it with DOTNET_PerfMapEnabled=1", "PerfMapEnabled=1" },
	{ .file = "mono", "start mono with --jitmap", "--jitmap" },
	{ .file = "beam", "start erl with +JPperf true", "JPperf" },
	{ .file = "ruby", RUBY },
	{ .file = "libruby", RUBY },
	{ .file = "php", "start php with -d opcache.jit_debug=16", "opcache.jit_debug=16" },
	{ .file = "libjulia", "start julia with ENABLE_JITPROFILING=1", "ENABLE_JITPROFILING=1" },
	{ .file = "luajit", LUAJIT },
	{ .file = "libluajit", LUAJIT },
	{ .file = "wasmtime", "start wasmtime with --profile=perfmap", "perfmap" },
	{ .file = "llvmjit", "set PostgreSQL's jit_profiling_support to on" },
};

const struct jit_runtime *jit_runtime_of(const char *path)
{
	const char *name = text_basename(path);
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (text_starts_with(name, runtimes[i].file) &&
		    strchr(".-0123456789", name[strlen(runtimes[i].file)]))
			return &runtimes[i];
	return NULL;
}

const char *jit_runtime_remedy(const struct jit_runtime *runtime, bool has_flag)
{
	if (!runtime)
		return "have whatever generates the code list it in /tmp/perf-PID.map";
	if (!has_flag)
		return runtime->remedy;
	return runtime->second_remedy ?: "let the process write to its /tmp";
}
