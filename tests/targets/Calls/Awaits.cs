using System.Runtime.CompilerServices;

namespace Traced;

public static class Awaits
{
    public static int Step(int id, int step) => id;

    public static async Task<int> Order(int id)
    {
        Step(id, 1);
        var price = await Price(id);
        Step(id, 2);
        await Task.Yield();
        await Pooled(id);
        return await Generic(id) + price;
    }

    static async ValueTask<int> Price(int id)
    {
        await Task.Yield();
        return Step(id, 3);
    }

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    static async ValueTask<int> Pooled(int id)
    {
        await Task.Yield();
        return Step(id, 4);
    }

    static async Task<T> Generic<T>(T id)
    {
        await Task.Yield();
        return id;
    }

    public static async Task<string> Slow(int ms)
    {
        await Task.Delay(ms);
        return await Ready("late");
    }

    static async Task<string> Ready(string text) => await Task.FromResult(text);

    public static async Task Fails()
    {
        await Task.Yield();
        Shapes.Fail("after await");
    }

    public static async ValueTask<int> Recovers(int id)
    {
        try
        {
            await Relayed().ConfigureAwait(false);
        }
        catch (Exception) when (Step(id, 7) == id)
        {
            Step(id, 8);
        }
        try
        {
            await Task.Yield();
            return id;
        }
        finally
        {
            Step(id, 9);
        }
    }

    static Task Relayed() => Fails();

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static async Task<int> Polled(int id, string label)
    {
        await Task.Yield();
        return id + label.Length;
    }

    public static async void Forgotten(TaskCompletionSource done)
    {
        await Task.Yield();
        Step(0, 5);
        done.SetResult();
    }

    public static async Task Waits(Task signal)
    {
        await signal;
        Step(0, 6);
    }
}
