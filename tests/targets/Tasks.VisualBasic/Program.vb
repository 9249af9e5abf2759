' Each line of input runs every kind of task once. Tasks.FSharp is its twin.
Public Module Shop
    Function [Step](id As Integer) As Integer
        Return id
    End Function

    Async Function Same(Of T)(item As T) As Task(Of T)
        Await Task.Yield()
        Return item
    End Function

    Async Function Load(id As Integer) As Task(Of Integer)
        Await Task.Delay(20)
        Return Await Same([Step](id)) + 2
    End Function

    Async Function Fail(why As String) As Task
        Await Task.Yield()
        Throw New InvalidOperationException(why)
    End Function

    Class Cart
        Async Function Save(name As String) As Task
            Await Task.Yield()
            [Step](name.Length)
        End Function
    End Class

    Sub Main()
        Console.WriteLine("ready")
        While Console.ReadLine() IsNot Nothing
            Task.WaitAny(Fail("no"))
            Call New Cart().Save("tea").Wait()
            Console.WriteLine(Load(7).Result)
        End While
    End Sub
End Module
