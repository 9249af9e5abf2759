// Parks a thread in every shape of method, and prints "ready" with the frames that the runtime's
// own StackTrace gives for each thread. Each line of input then starts one more:
//   file|memory|collectible THREAD PATH   in the only method of that assembly
//   unload THREAD                         ends that thread and unloads its assembly
using Shapes;

Source.Start();
Tiers.Start();
if (System.Runtime.CompilerServices.RuntimeFeature.IsDynamicCodeSupported)
{
    Emitted.Start();
}
Parking.Start("top-level", () => Helper());
Console.WriteLine($"ready {Parking.Describe()}");
while (Console.ReadLine() is { } line)
{
    Console.WriteLine(Plugins.Obey(line.Split(' ', 3)));
}

[System.Runtime.CompilerServices.MethodImpl(Parking.Kept)]
static int Helper() => Parking.Park() + 1;
