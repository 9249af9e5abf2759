using Leaks;

// Does what each argument names, prints "ready", and then does what each line of input names.
string Run(string line)
{
    string[] words = line.Split('=');
    int count = words.Length > 1 ? int.Parse(words[1]) : 0;
    Action action = words[0] switch
    {
        "hold" => Holders.HoldInEveryWay,
        "cache" => () => Cache.Add(count),
        "litter" => () => Churn.Litter(count),
        "native" => () => Churn.LeakNative(count),
        "chain" => () => Cache.Link(count),
        "churn" => () => Churn.Start(count),
        "collect" => () => GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true),
        "gcs" => () => GC.KeepAlive(line),
        _ => throw new ArgumentException(line),
    };
    action();
    return $"{GC.CollectionCount(0)}";
}

Array.ForEach(args, argument => Run(argument));
Console.WriteLine("ready");
while (Console.ReadLine() is string line)
{
    Console.WriteLine(Run(line));
}
