using System.Collections.Concurrent;

namespace Store.Domain;

/// <summary>A mistake that ordinary requests make while its switch is on.</summary>
public enum Incident
{
    SyncOverAsync,
    LargeObjects,
    HighCpu,
    ExceptionStorm,
    SlowStart,
    SilentPeer,
    LostSemaphore,
    NPlusOne,
    LeakedConnections,
    CacheLeak,
    HandlerLeak,
    TimerLeak,
    NativeLeak,
}

public static class Switches
{
    private static readonly ConcurrentDictionary<Incident, bool> States = new();

    public static bool IsOn(Incident incident) => States.GetValueOrDefault(incident);

    /// <summary>Takes a name such as "high-cpu", and returns whether there is such a switch.</summary>
    public static bool Set(string name, bool on)
    {
        if (!Enum.TryParse(name.Replace("-", ""), ignoreCase: true, out Incident incident))
        {
            return false;
        }
        States[incident] = on;
        return true;
    }
}
