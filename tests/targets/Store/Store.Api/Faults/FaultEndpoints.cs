using Store.Domain;

namespace Store.Api.Faults;

public static class FaultEndpoints
{
    private static long exceptions;

    public static void MapFaults(this WebApplication app)
    {
        AppDomain.CurrentDomain.FirstChanceException += (_, _) => Interlocked.Increment(ref exceptions);
        app.MapPost("/faults/{name}", (string name) => Answer(Crashes.Schedule(name) || Switches.Set(name, on: true)));
        app.MapDelete("/faults/{name}", (string name) => Answer(Switches.Set(name, on: false)));
        app.MapGet("/vitals", Vitals);
    }

    private static IResult Answer(bool known) => known ? Results.Accepted() : Results.NotFound();

    /// <summary>The runtime's own figures, which show what a switch does.</summary>
    private static object Vitals(bool collect = false) => new
    {
        HeapBytes = GC.GetTotalMemory(collect),
        AllocatedBytes = GC.GetTotalAllocatedBytes(),
        FullCollections = GC.CollectionCount(2),
        NativeBytes = mallinfo2().Held,
        CpuMs = Environment.CpuUsage.TotalTime.TotalMilliseconds,
        Exceptions = Interlocked.Read(ref exceptions),
        PoolThreads = ThreadPool.ThreadCount,
        Timers = Timer.ActiveCount,
    };

    [System.Runtime.InteropServices.DllImport("libc")]
    private static extern MallocInfo mallinfo2();

    /// <summary>glibc's struct mallinfo2.</summary>
    [System.Runtime.CompilerServices.InlineArray(10)]
    private struct MallocInfo
    {
        private long first;

        /// <summary>The bytes in use: hblkhd, which are mapped singly, and uordblks.</summary>
        public readonly long Held => this[4] + this[7];
    }
}
