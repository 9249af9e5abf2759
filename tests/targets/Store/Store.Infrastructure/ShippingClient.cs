using System.Net.Http.Json;
using System.Runtime.CompilerServices;
using Store.Domain;

namespace Store.Infrastructure;

public record ShippingOptions(string ApiKey);

public record Quote(decimal Price);

/// <summary>Calls the carrier's API, which takes its key in the URL.</summary>
public class ShippingClient(HttpClient http, ShippingOptions options)
{
    public Task<Quote> QuoteAsync(string postcode)
    {
        string path = Switches.IsOn(Incident.SilentPeer) ? "silent" : "quote";
        return FetchAsync($"{http.BaseAddress}{path}?postcode={postcode}&api_key={options.ApiKey}");
    }

    /// <summary>Blocks its thread for the second that the carrier takes to answer.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public decimal Estimate() => FetchAsync($"{http.BaseAddress}slow?api_key={options.ApiKey}").Result.Price;

    private async Task<Quote> FetchAsync(string url)
    {
        using HttpResponseMessage response = await http.GetAsync(url);
        if (!response.IsSuccessStatusCode)
        {
            throw new HttpRequestException($"GET {url} gave {(int)response.StatusCode}");
        }
        return (await response.Content.ReadFromJsonAsync<Quote>())!;
    }
}
