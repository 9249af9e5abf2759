using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Store.Domain;

/// <summary>A customer's look at a product. Each way to leak one keeps about 32 KB.</summary>
public sealed class Visit
{
    private readonly byte[] page = new byte[32 * 1024];

    public void Refresh() => Array.Clear(page);
}

public static class Visits
{
    private static readonly ConcurrentDictionary<Guid, Visit> Recent = new();

    public static event Action? PricesChanged;

    public static void AnnouncePrices() => PricesChanged?.Invoke();

    public static void Note(Product product)
    {
        if (Switches.IsOn(Incident.CacheLeak))
        {
            Recent[Guid.NewGuid()] = new Visit();
        }
        if (Switches.IsOn(Incident.HandlerLeak))
        {
            PricesChanged += new Visit().Refresh;
        }
        if (Switches.IsOn(Incident.TimerLeak))
        {
            KeepFresh(new Visit());
        }
        if (Switches.IsOn(Incident.NativeLeak))
        {
            DrawThumbnail(product);
        }
        if (Switches.IsOn(Incident.LargeObjects))
        {
            RenderBrochure(product);
        }
    }

    private static void KeepFresh(Visit visit)
    {
        var timer = new System.Timers.Timer(TimeSpan.FromMinutes(10));
        timer.Elapsed += (_, _) => visit.Refresh();
        timer.Start();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static unsafe void DrawThumbnail(Product product)
    {
        const int Size = 256 * 1024;
        NativeMemory.Fill(NativeMemory.Alloc(Size), Size, (byte)(product.Id | 1));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int RenderBrochure(Product product)
    {
        string brochure = "";
        for (int page = 0; page < 20; page++)
        {
            brochure += product.Name.PadRight(50_000);
        }
        return brochure.Length;
    }
}
