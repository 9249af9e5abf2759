module Awaits.Functional

open System.Threading
open System.Threading.Tasks

let wait (gate: SemaphoreSlim) =
    task {
        do! Task.Delay 1
        do! gate.WaitAsync() // await: Awaits.Functional.wait
        return 1
    }
