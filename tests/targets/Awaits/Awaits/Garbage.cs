namespace Awaits;

internal static class Garbage
{
    private static readonly List<object> Ballast = [];

    /// <summary>200 MB of small objects.</summary>
    public static string KeepBallast()
    {
        for (int i = 0; i < 2_000_000; i++)
        {
            Ballast.Add(Tuple.Create(new byte[36], i));
        }
        GC.Collect();
        return "";
    }

    /// <summary>Keeps chains coming and going, and moves them with GCs of every generation.</summary>
    public static string Churn()
    {
        new Thread(() =>
        {
            for (int round = 1; ; round++)
            {
                var source = new TaskCompletionSource();
                Task[] passing = [.. Enumerable.Range(0, 50).Select(i => i % 2 == 0 ? EvenAsync(source.Task) : OddAsync(source.Task))];
                int generation = round % 5 == 0 ? 1 : 0;
                GC.Collect(round % 20 == 0 ? 2 : generation, GCCollectionMode.Forced, blocking: true, compacting: true);
                Thread.Sleep(10);
                source.SetResult();
                Task.WaitAll(passing);
            }
        }) { IsBackground = true }.Start();
        return "";
    }

    private static async Task EvenAsync(Task task) => await EvenInnerAsync(task);

    private static async Task EvenInnerAsync(Task task) => await task;

    private static async Task OddAsync(Task task) => await OddInnerAsync(task);

    private static async Task OddInnerAsync(Task task) => await task;
}
