namespace Scenarios;

/// <summary>
/// `Scenarios NAME [ARGUMENTS]` calls Start(string[]) of the class of that name, prints
/// "ready PID" once it returns, and lives until its standard input ends.
/// </summary>
public static class Program
{
    public static void Main(string[] args)
    {
        Type scenario = typeof(Program).Assembly.GetType("Scenarios." + args[0], throwOnError: true)!;
        scenario.GetMethod("Start")!.CreateDelegate<Action<string[]>>()(args[1..]);
        Console.WriteLine($"ready {Environment.ProcessId}");
        while (Console.ReadLine() is { } line)
        {
            OnLine?.Invoke(line);
        }
    }

    /// <summary>Lets a test steer a scenario through the standard input.</summary>
    public static event Action<string>? OnLine;

    public static Thread Spawn(string name, Action body, int stackBytes = 0)
    {
        var thread = new Thread(() => body(), stackBytes) { Name = name, IsBackground = true };
        thread.Start();
        return thread;
    }

    public static void AwaitBlocked(params Thread[] threads)
    {
        while (threads.Any(thread => !thread.ThreadState.HasFlag(ThreadState.WaitSleepJoin)))
        {
            Thread.Sleep(1);
        }
    }
}
