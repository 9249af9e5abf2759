#include "events/diagnostic_filters.h"

#include "base/alloc.h"

// clang-format off
/* A request's Activity has its trace id, and leads from a call to the request that made it. */
#define SPAN ";span=*Activity.Id"
#define PARENTS ";parent=*Activity.Parent.Id;grandparent=*Activity.Parent.Parent.Id"

#define HOSTING "Microsoft.AspNetCore/Microsoft.AspNetCore.Hosting."
#define REQUEST ":-lens=httpContext.TraceIdentifier" SPAN
#define RESPONSE ";status=httpContext.Response.StatusCode;type=httpContext.Response.ContentType"

/* The first is no event: it makes the host start an Activity even if nothing else wants one. No
 * property leads to a route's template, so it is worked out from the route's values. */
static const char requests[] =
    HOSTING "HttpRequestIn:-\n"
    HOSTING "BeginRequest" REQUEST ";connection=httpContext.Request.Headers.HeaderConnection\n"
    "Microsoft.AspNetCore/Microsoft.AspNetCore.Routing.EndpointMatched"
        ":-lens=*Activity.Id;text=Request.RouteValues.*Enumerate\n"
    HOSTING "EndRequest" REQUEST RESPONSE "\n"
    HOSTING "UnhandledException" REQUEST RESPONSE;

/* Unlike HttpRequestOut, these two do not make HttpClient start an Activity and send its headers.
 * The parts of the URL leave out its query and any password. */
#define HTTP "\nHttpHandlerDiagnosticListener/System.Net.Http."
static const char http[] =
    HTTP "Request:-lens=LoggingRequestId" SPAN PARENTS ";method=Request.Method.Method"
        ";scheme=Request.RequestUri.Scheme;host=Request.RequestUri.Authority"
        ";text=Request.RequestUri.AbsolutePath"
    HTTP "Response:-lens=LoggingRequestId;status=Response.StatusCode";

#define COMMAND SPAN PARENTS ";text=Command.CommandText"
#define EF_CORE "\nMicrosoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database.Command."
#define SQL_CLIENT(vendor) \
    "\nSqlClientDiagnosticListener/" vendor ".Data.SqlClient.WriteCommandBefore:-lens=OperationId" COMMAND \
    "\nSqlClientDiagnosticListener/" vendor ".Data.SqlClient.WriteCommandAfter:-lens=OperationId" \
    "\nSqlClientDiagnosticListener/" vendor ".Data.SqlClient.WriteCommandError:-lens=OperationId"

/* Npgsql has only Activities, which get their text after they have started. "Record" asks for that
 * text, but does not mark them as sampled, so the application's own tracing exports no more. */
static const char sql[] =
    EF_CORE "CommandExecuting:-lens=CommandId" COMMAND
    EF_CORE "CommandExecuted:-lens=CommandId"
    EF_CORE "CommandError:-lens=CommandId"
    EF_CORE "CommandCanceled:-lens=CommandId"
    SQL_CLIENT("Microsoft")
    SQL_CLIENT("System")
    "\n[AS]Npgsql/-Record:-lens=Id;span=Parent.Id;parent=Parent.Parent.Id"
        ";grandparent=Parent.Parent.Parent.Id;status=Status;text=Tags.*Enumerate";
// clang-format on

char *diagnostic_filters(const struct event_wants *wants)
{
    return xasprintf("%s%s%s", requests, wants->sources[SOURCE_HTTP] ? http : "",
                     wants->sources[SOURCE_SQL] ? sql : "");
}
