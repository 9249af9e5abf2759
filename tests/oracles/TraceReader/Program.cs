// `TraceReader FILE...` prints, a line for each file, what TraceEvent finds in it. PerfView reads
// a .nettrace file through the same library. Events.cs has two other uses.
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.EventPipe;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;

if (args is ["--events" or "--time", string file])
{
    Console.WriteLine(JsonSerializer.Serialize(args[0] == "--time" ? Events.Time(file) : Events.List(file)));
    return;
}

foreach (string path in args)
{
    using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path, path + ".etlx"));
    var samples = new Dictionary<(int Pid, int Tid, bool Running, CallStackIndex Stack), int>();
    int pauses = 0;
    foreach (TraceEvent data in log.Events)
    {
        if (data is ClrThreadSampleTraceData or { ProviderName: "Universal.Events", EventName: "cpu" })
        {
            bool running = data is not ClrThreadSampleTraceData { Type: not ClrThreadSampleType.Managed };
            var key = (data.ProcessID, data.ThreadID, running, data.CallStackIndex());
            samples[key] = samples.GetValueOrDefault(key) + 1;
        }
        else if (data is GCSuspendEETraceData { Reason: GCSuspendEEReason.SuspendForGC or GCSuspendEEReason.SuspendForGCPrep })
        {
            pauses++;
        }
    }
    Console.WriteLine(JsonSerializer.Serialize(new
    {
        lost = log.EventsLost,
        pauses,
        samples = samples.Select(pair => new
        {
            pid = pair.Key.Pid,
            tid = pair.Key.Tid,
            running = pair.Key.Running,
            frames = LeafFirst(log.CallStacks[pair.Key.Stack]),
            count = pair.Value,
        }),
    }));
}

static IEnumerable<object> LeafFirst(TraceCallStack? stack)
{
    for (; stack is not null; stack = stack.Caller)
    {
        yield return new { name = stack.CodeAddress.FullMethodName, module = stack.CodeAddress.ModuleName };
    }
}
