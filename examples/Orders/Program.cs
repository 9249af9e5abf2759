// What `make demo` records: for four seconds, a service with a hot method and a lock that is held
// across a slow call.
using System.Runtime.CompilerServices;

namespace Orders;

public static class Program
{
    public static void Main()
    {
        var inventory = new Inventory();
        Start("pricing", () => Pricing.Reprice());
        for (int i = 1; i <= 4; i++)
        {
            Start($"checkout-{i}", inventory.Reserve);
        }
        Thread.Sleep(TimeSpan.FromSeconds(4));
    }

    private static void Start(string name, Action step) => new Thread(() =>
    {
        while (true)
        {
            step();
        }
    })
    { Name = name, IsBackground = true }.Start();
}

public static class Pricing
{
    public static double Total { get; private set; }

    public static void Reprice() => Total = FindBestDiscount(300_000) + AddTax(100_000);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static double FindBestDiscount(int offers)
    {
        double best = 0;
        for (int offer = 1; offer <= offers; offer++)
        {
            best = Math.Sqrt(best + offer);
        }
        return best;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static double AddTax(int lines)
    {
        double total = 0;
        for (int line = 1; line <= lines; line++)
        {
            total = Math.Sqrt(total + line);
        }
        return total;
    }
}

public sealed class Inventory
{
    public void Reserve()
    {
        lock (this)
        {
            QueryWarehouse();
        }
        Thread.Sleep(5);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void QueryWarehouse() => Thread.Sleep(150);
}
