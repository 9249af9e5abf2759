using System.Diagnostics;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Analysis;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;

internal static class Events
{
    /// <summary>`--events FILE`: the GCs as PerfView's GCStats has them, the throws, and EventSources' events.</summary>
    public static object List(string path)
    {
        using var source = new EventPipeEventSource(path);
        source.NeedLoadedDotNetRuntimes();
        List<object> exceptions = [], events = [];
        source.Clr.ExceptionStart += data =>
            exceptions.Add(new { tid = data.ThreadID, type = data.ExceptionType, message = data.ExceptionMessage });
        source.Dynamic.All += data => events.Add(new
        {
            provider = data.ProviderName,
            id = (int)data.ID,
            tid = data.ThreadID,
            payload = data.PayloadNames.ToDictionary(name => name, name => $"{data.PayloadByName(name)}"),
        });
        source.Process();
        var gcs = source.Processes().SelectMany(process => process.LoadedDotNetRuntime()?.GC.GCs ?? []).Select(gc => new
        {
            number = gc.Number,
            generation = gc.Generation,
            reason = gc.Reason.ToString(),
            blocking = gc.Type != GCType.BackgroundGC,
            pauseNs = gc.PauseDurationMSec * 1e6,
        });
        return new { gcs, exceptions, events };
    }

    /// <summary>`--time FILE`: the best of five passes, without and with the value of every field.</summary>
    public static object Time(string path)
    {
        long events = 0, fields = 0;
        double Best(bool withFields) => Enumerable.Range(0, 5).Min(_ =>
        {
            events = fields = 0;
            var clock = Stopwatch.StartNew();
            using var source = new EventPipeEventSource(path);
            void Take(TraceEvent data)
            {
                events++;
                for (int i = 0; withFields && i < data.PayloadNames.Length; i++)
                {
                    fields += data.PayloadValue(i) is null ? 0 : 1;
                }
            }
            source.Dynamic.All += Take;
            source.Clr.ExceptionStart += Take;
            source.Process();
            return clock.Elapsed.TotalSeconds;
        });
        return new { bare = Best(false), whole = Best(true), events, fields };
    }
}
