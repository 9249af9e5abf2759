using System.Diagnostics.Tracing;

namespace Events;

[EventSource(Name = "Till-Events")]
public sealed class TillSource : EventSource
{
    public static readonly TillSource Log = new();

    private readonly PollingCounter drawers;

    private TillSource() => drawers = new PollingCounter("drawers", this, () => 3);

    public static class Keywords
    {
        public const EventKeywords Sales = (EventKeywords)0x4;
        public const EventKeywords Faults = (EventKeywords)0x8;
    }

    [Event(1, Keywords = Keywords.Sales)]
    public void Sold(string item, int count) => WriteEvent(1, item, count);

    [Event(2, Keywords = Keywords.Faults, Level = EventLevel.Error)]
    public void Failed(string reason) => WriteEvent(2, reason);

    [Event(3, Level = EventLevel.Verbose)]
    public void Kinds(bool flag, short small, long least, ulong most, float tenth, double nothing,
        char letter, Guid id, DateTime when) =>
        WriteEvent(3, [flag, small, least, most, tenth, nothing, letter, id, (object)when]);

    [Event(4)]
    public void OrderStart(int size) => WriteEvent(4, size);

    [Event(5)]
    public void OrderStop(string result) => WriteEvent(5, result);

    [Event(6)]
    public void PayStart() => WriteEvent(6);

    [Event(7)]
    public void PayStop() => WriteEvent(7);
}

[EventSource(Name = "Till-Lists")]
public sealed class ListSource() : EventSource(EventSourceSettings.EtwSelfDescribingEventFormat)
{
    public static readonly ListSource Log = new();

    [Event(1)]
    public void Lists(int[] sizes, int[] none, string last) => WriteEvent(1, [sizes, none, (object)last]);

    [Event(2)]
    public void Waited(int total, TimeSpan time, string item) => WriteEvent(2, [total, time, (object)item]);
}

public enum Size : byte { Small, Large }

[EventSource(Name = "Till-Odd")]
public sealed class OddSource : EventSource
{
    public static readonly OddSource Log = new();

    [Event(1)]
    public void Placed(int total, Size size, byte count, bool paid, string item) =>
        WriteEvent(1, [total, size, count, paid, (object)item]);

    [Event(2)]
    public void Scanned(long total, byte[] code, string item) => WriteEvent(2, [total, code, (object)item]);
}
