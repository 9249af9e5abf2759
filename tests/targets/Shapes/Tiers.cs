using System.Runtime;
using System.Runtime.CompilerServices;
using static Shapes.Parking;

namespace Shapes;

/// <summary>Code that has been compiled again: on the stack, with probes, and optimised.</summary>
public static class Tiers
{
    public static void Start()
    {
        Parking.Start("loop", () => Loop(3));
        Parking.Start("replaced", () => Loop(1_000_000));
        // Calls are counted once start-up is quiet; each round lets the compiler take a step.
        for (int round = 0; round < 4; round++)
        {
            long compiled;
            do
            {
                compiled = JitInfo.GetCompiledMethodCount();
                for (int call = 0; call < 100; call++)
                {
                    Hot(call % 3);
                }
                Thread.Sleep(10);
            }
            while (compiled != JitInfo.GetCompiledMethodCount());
        }
        Parking.Start("hot", () => Hot(7));
    }

    [MethodImpl(Kept)]
    private static long Loop(int rounds)
    {
        long sum = 0;
        for (int i = 0; i < rounds; i++)
        {
            sum += i;
            if (i == rounds - 1)
            {
                sum += Park();
            }
        }
        return sum;
    }

    [MethodImpl(Kept)]
    private static int Hot(int choice)
    {
        int sum = Step(choice == 5);
        sum += Step(choice == 7);
        sum += Step(choice == 9);
        return sum;
    }

    [MethodImpl(Kept)]
    private static int Step(bool park) => park ? Park() + 1 : 0;
}
