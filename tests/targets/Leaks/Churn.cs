using System.Runtime.InteropServices;

namespace Leaks;

internal sealed class Litter
{
    public byte[] Bytes { get; } = new byte[200];
}

internal static class Churn
{
    private static readonly Litter?[] Recent = new Litter?[5000];

    /// <summary>Garbage that no GC has collected yet.</summary>
    public static void Litter(int count)
    {
        for (int i = 0; i < count; i++)
        {
            Recent[0] = new Litter();
        }
        Recent[0] = null;
    }

    public static unsafe void LeakNative(int megabytes) =>
        new Span<byte>(NativeMemory.Alloc((nuint)megabytes << 20), megabytes << 20).Fill(1);

    /// <summary>Replaces a set of objects for ever, with a GC every few milliseconds. Every so many
    /// is a background GC of all generations.</summary>
    public static void Start(int fullEvery) => new Thread(() =>
    {
        for (int round = 1; ; round++)
        {
            for (int i = 0; i < 1000; i++)
            {
                Recent[Random.Shared.Next(Recent.Length)] = new Litter();
            }
            int generation = round % 5 == 0 ? 1 : 0;
            GC.Collect(round % fullEvery == 0 ? 2 : generation, GCCollectionMode.Forced, blocking: false);
            Thread.Sleep(2);
        }
    }) { IsBackground = true }.Start();
}
