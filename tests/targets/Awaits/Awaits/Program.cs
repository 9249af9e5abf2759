using Awaits;

// Starts what each argument names, prints "ready", and then does what each line of input names.
var commands = new Dictionary<string, Func<string>>
{
    ["chains"] = Chains.Start,
    ["lock-deadlock"] = Deadlocks.ThroughLock,
    ["context-deadlock"] = Deadlocks.ThroughContext,
    ["timed-wait"] = Deadlocks.WithTimeout,
    ["server"] = () => Server.Start(logs: true),
    ["quiet-server"] = () => Server.Start(logs: false),
    ["stuck"] = Server.SendStuckRequests,
    ["streams"] = Server.OpenStreams,
    ["pool"] = Server.ExhaustPool,
    ["ballast"] = Garbage.KeepBallast,
    ["churn"] = Garbage.Churn,
    ["gcs"] = () => $"{GC.CollectionCount(0)}",
};
Console.WriteLine($"ready {string.Join(' ', args.Select(name => commands[name]()))}".TrimEnd());
while (Console.ReadLine() is string line)
{
    Console.WriteLine(commands[line]());
}
