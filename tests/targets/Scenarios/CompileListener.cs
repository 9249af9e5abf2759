using System.Collections.Concurrent;
using System.Diagnostics.Tracing;

namespace Scenarios;

/// <summary>The runtime's own word on where, and at which tier, it compiled each method.</summary>
public sealed class CompileListener : EventListener
{
    public const uint Tier1 = 4, Osr = 5;

    public ConcurrentQueue<(string Name, ulong Address, uint Tier)> Methods { get; } = new();

    public bool Reached(string name, uint tier) => Methods.Any(method => method.Name == name && method.Tier == tier);

    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name == "Microsoft-Windows-DotNETRuntime")
        {
            EnableEvents(source, EventLevel.Verbose, (EventKeywords)0x10);
        }
    }

    protected override void OnEventWritten(EventWrittenEventArgs data)
    {
        if (data.EventName!.StartsWith("MethodLoadVerbose"))
        {
            object Field(string name) => data.Payload![data.PayloadNames!.IndexOf(name)]!;
            Methods.Enqueue(((string)Field("MethodName"), (ulong)Field("MethodStartAddress"), (uint)Field("MethodFlags") >> 7 & 7));
        }
    }
}
