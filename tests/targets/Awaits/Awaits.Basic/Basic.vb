Imports System.Threading

Public Module Basic
    Public Async Function WaitAsync(gate As SemaphoreSlim) As Task
        Await Task.Delay(1)
        Await gate.WaitAsync() ' await: Awaits.Basic.WaitAsync
    End Function
End Module
