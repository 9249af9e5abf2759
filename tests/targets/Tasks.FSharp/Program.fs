// Each line of input runs every kind of task once. Tasks.VisualBasic is its twin.
module Shop

open System
open System.Threading.Tasks

[<Runtime.CompilerServices.MethodImpl(Runtime.CompilerServices.MethodImplOptions.NoInlining)>]
let Step (id: int) = id

let Same (item: 'T) =
    task {
        do! Task.Yield()
        return item
    }

let Load (id: int) =
    task {
        do! Task.Delay 20
        let! same = Same(Step id)
        return same + 2
    }

let Fail (why: string) =
    task {
        do! Task.Yield()
        raise (InvalidOperationException why)
    }

type Cart() =
    member _.Save(name: string) =
        task {
            do! Task.Yield()
            Step name.Length |> ignore
        }

/// Its task is only a part of it.
let Block (id: int) =
    let work =
        task {
            do! Task.Yield()
            return Step id
        }

    work.Result

[<EntryPoint>]
let main _ =
    Console.WriteLine "ready"

    while not (isNull (Console.ReadLine())) do
        (Fail "no").ContinueWith(fun (_: Task) -> ()).Wait()
        Cart().Save("tea").Wait()
        Block 1 |> ignore
        Console.WriteLine((Load 7).Result)

    0
