// `DacStacks PID` prints what ClrMD finds: {"TID": [{type, method}, leaf first]}.
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

using DataTarget target = DataTarget.AttachToProcess(int.Parse(args[0]), suspend: false);
using ClrRuntime runtime = target.ClrVersions.Single().CreateRuntime();
Console.WriteLine(JsonSerializer.Serialize(runtime.Threads.Where(thread => thread.IsAlive).ToDictionary(
    thread => thread.OSThreadId,
    thread => thread.EnumerateStackTrace(includeContext: false, maxFrames: 30_000)
        .Where(frame => frame.Kind == ClrStackFrameKind.ManagedMethod)
        .Select(frame => new { type = frame.Method?.Type.Name, method = frame.Method?.Name })
        .ToList())));
