// Two seconds of CPU time in sorting and formatting. It prints its PID.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;

static class Words
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CountWords(int round) =>
        Enumerable.Range(0, 3000).Select(i => $"item {i * round % 1000}")
            .OrderBy(word => word, StringComparer.Ordinal).Distinct().Count();

    static void Main()
    {
        Console.WriteLine(Environment.ProcessId);
        for (int round = 0; Process.GetCurrentProcess().TotalProcessorTime.TotalSeconds < 2; round++)
            CountWords(round);
    }
}
