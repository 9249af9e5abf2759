/// An F# program, whose calls pass through the package FSharp.Core. It prints "ready", and calls
/// `weigh` every 10 ms. A line of input makes it starve its thread pool, and is echoed:
/// "own" blocks in `fetch`, and "library" blocks with none of this program's code on the stack.
module Pantry

open System
open System.Linq.Expressions
open System.Runtime.CompilerServices
open System.Threading

[<MethodImpl(MethodImplOptions.NoInlining)>]
let weigh (jars: int) = sprintf "%d grams" (List.sum (List.init jars id))

[<MethodImpl(MethodImplOptions.NoInlining)>]
let fetch () =
    Async.RunSynchronously(Async.Sleep Timeout.Infinite)
    Console.WriteLine "fetched"

/// A compiled expression belongs to no assembly.
let private blockInLibrary () =
    let run = typeof<Async>.GetMethod("RunSynchronously").MakeGenericMethod(typeof<unit>)
    let sleep = Expression.Constant(Async.Sleep Timeout.Infinite, typeof<Async<unit>>)
    let noTimeout = Expression.Default typeof<int option>
    let noToken = Expression.Default typeof<CancellationToken option>
    let call = Expression.Call(run, sleep, noTimeout, noToken)
    Expression.Lambda<WaitCallback>(call, Expression.Parameter typeof<obj>).Compile()

let private keepWeighing () =
    while true do
        weigh 10 |> ignore
        Thread.Sleep 10

[<EntryPoint>]
let main _ =
    Thread(keepWeighing, Name = "scales", IsBackground = true).Start()
    Console.WriteLine "ready"

    for line in Seq.initInfinite (fun _ -> Console.ReadLine()) |> Seq.takeWhile (isNull >> not) do
        let work = if line = "own" then WaitCallback(fun _ -> fetch ()) else blockInLibrary ()

        for _ in 1..300 do
            ThreadPool.QueueUserWorkItem work |> ignore

        Console.WriteLine line

    0
