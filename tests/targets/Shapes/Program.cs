// Parks a thread in every shape of method, and prints "ready" with the frames that the runtime's
// own StackTrace gives for each thread. Then it obeys lines of input:
//   file|memory|collectible THREAD PATH   parks a thread in the method of that assembly
//   unload THREAD                         ends that thread and unloads its assembly
//   age                                   loads and unloads until addresses get reused
//   types                                 answers with the addresses of some types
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
    Console.WriteLine(line == "types" ? Types.Describe() : Plugins.Obey(line.Split(' ', 3)));
}

[System.Runtime.CompilerServices.MethodImpl(Parking.Kept)]
static int Helper() => Parking.Park() + 1;
