// A shop's web service on free loopback ports, which tests/e2e/service.ts starts and describes.
// Prints "ready URL" once it serves.
using System.Net;
using System.Text;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Microsoft.EntityFrameworkCore;
using Microsoft.IdentityModel.Tokens;
using Npgsql;
using Serilog;
using Serilog.Events;
using StackExchange.Redis;
using Store.Api;
using Store.Api.Faults;
using Store.Api.Services;
using Store.Contracts;
using Store.Domain;
using Store.Infrastructure;

var builder = WebApplication.CreateBuilder(
    new WebApplicationOptions { Args = args, ContentRootPath = AppContext.BaseDirectory });
ConfigurationManager settings = builder.Configuration;
IServiceCollection services = builder.Services;

builder.Logging.ClearProviders().AddEventSourceLogger();
builder.Host.UseSerilog(
    (_, log) => log
        .MinimumLevel.Override("Microsoft", LogEventLevel.Warning)
        .MinimumLevel.Override("System", LogEventLevel.Warning)
        .MinimumLevel.Override("Grpc", LogEventLevel.Warning)
        .Enrich.FromLogContext()
        .WriteTo.Console(),
    writeToProviders: settings.GetValue<bool>("forward-logs"));

// Without TLS, gRPC needs a port of its own.
ListenOptions web = null!;
ListenOptions grpc = null!;
builder.WebHost.ConfigureKestrel(kestrel =>
{
    kestrel.Listen(IPAddress.Loopback, 0, port => web = port);
    kestrel.Listen(IPAddress.Loopback, 0, port => (grpc = port).Protocols = HttpProtocols.Http2);
});

services.AddSingleton(_ => NpgsqlDataSource.Create(settings.GetConnectionString("Store")!));
services.AddDbContext<StoreContext>((provider, db) => db.UseNpgsql(provider.GetRequiredService<NpgsqlDataSource>()));
services.AddSingleton<IConnectionMultiplexer>(
    await ConnectionMultiplexer.ConnectAsync($"{settings["redis"]},password={settings["redis-password"]}"));
services.AddSingleton(new ShippingOptions(settings["Shipping:ApiKey"]!));
services.AddHttpClient<ShippingClient>(http => http.BaseAddress = new Uri(settings["Shipping:Url"]!));
services.AddGrpc();
services.AddGrpcClient<Inventory.InventoryClient>(client => client.Address = new Uri($"http://{grpc.IPEndPoint}"));
services.AddScoped<Catalog>().AddScoped<OrderRepository>().AddScoped<Checkout>();
services.AddHostedService<PriceRefresher>();
services.AddHttpContextAccessor().AddControllers();
services.AddAuthentication().AddJwtBearer(jwt => jwt.TokenValidationParameters = new()
{
    ValidIssuer = "store",
    ValidAudience = "store",
    IssuerSigningKey = new SymmetricSecurityKey(Encoding.UTF8.GetBytes(settings["Jwt:Key"]!)),
});
// Nothing here needs the key that this service would write into the user's home folder.
services.Remove(services.Single(service => service.ImplementationType?.Name == "DataProtectionHostedService"));

WebApplication app = builder.Build();
app.UseSerilogRequestLogging();
app.UseAuthentication();
app.UseAuthorization();
app.MapControllers();
app.MapGrpcService<InventoryService>();
app.MapGet("/health", () => "healthy");
app.MapGet("/products/{id:int}", ProductEndpoints.ShowAsync);
app.MapFaults();

if (settings["fault"] is { } fault && !Switches.Set(fault, on: true))
{
    throw new ArgumentException($"There is no switch named {fault}.");
}
if (Switches.IsOn(Incident.SlowStart))
{
    app.Logger.LogInformation("Compiled {Count} rules", Rules.CompileAll());
}
await using (AsyncServiceScope scope = app.Services.CreateAsyncScope())
{
    await scope.ServiceProvider.GetRequiredService<StoreContext>().SeedAsync();
}
await app.StartAsync();
Console.WriteLine($"ready http://{web.IPEndPoint}");
await app.WaitForShutdownAsync();
