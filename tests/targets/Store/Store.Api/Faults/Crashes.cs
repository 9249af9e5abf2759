using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Store.Api.Faults;

/// <summary>Ways to end the process, each in a method of its own.</summary>
public static class Crashes
{
    private static readonly List<byte[]> Invoices = [];
    private static Timer? timer;

    /// <summary>Crashes shortly, so that the request is answered first. Returns whether the name is known.</summary>
    public static bool Schedule(string name)
    {
        TimerCallback? crash = name switch
        {
            "timer-exception" => ExpireCarts,
            "async-void" => SendReceipt,
            "fail-fast" => VerifyLedger,
            "stack-overflow" => _ => WalkCategories(0),
            "out-of-memory" => LoadInvoices,
            "native-fault" => ReadBarcode,
            _ => null,
        };
        if (crash is null)
        {
            return false;
        }
        timer = new Timer(crash, null, 200, Timeout.Infinite);
        return true;
    }

    private static void ExpireCarts(object? state) => throw new InvalidOperationException("The cart has no owner.");

    private static async void SendReceipt(object? state)
    {
        await Task.Delay(10);
        throw new FormatException("The receipt has no address.");
    }

    private static void VerifyLedger(object? state) => Environment.FailFast("The ledger does not balance.");

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int WalkCategories(int depth) => WalkCategories(depth + 1) + 1;

    private static void LoadInvoices(object? state)
    {
        // Without a limit on the heap, this would take the whole machine's memory.
        if (GC.GetGCMemoryInfo().TotalAvailableMemoryBytes > 2L << 30)
        {
            Environment.FailFast("Set DOTNET_GCHeapHardLimit to 2 GB or less first.");
        }
        while (true)
        {
            byte[] invoice = new byte[8 << 20];
            Array.Fill(invoice, (byte)1);
            Invoices.Add(invoice);
            Thread.Sleep(10);
        }
    }

    private static void ReadBarcode(object? state) => Console.WriteLine(strlen(8));

    [DllImport("libc")]
    private static extern nuint strlen(nint text);
}
