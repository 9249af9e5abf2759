using Microsoft.EntityFrameworkCore;
using Npgsql;
using Store.Domain;

namespace Store.Infrastructure;

public class OrderRepository(StoreContext store, NpgsqlDataSource database)
{
    public async Task AddAsync(Order order)
    {
        store.Orders.Add(order);
        await store.SaveChangesAsync();
    }

    public async Task<List<Order>> RecentAsync()
    {
        if (Switches.IsOn(Incident.LeakedConnections))
        {
            await CountOrdersAsync();
        }
        IQueryable<Order> recent = store.Orders.AsNoTracking().OrderByDescending(order => order.Id).Take(20);
        if (Switches.IsOn(Incident.NPlusOne))
        {
            return await LoadLinesAsync(await recent.ToListAsync());
        }
        return await recent.Include(order => order.Lines).ToListAsync();
    }

    private async Task<List<Order>> LoadLinesAsync(List<Order> orders)
    {
        foreach (Order order in orders)
        {
            order.Lines = await store.OrderLines.AsNoTracking().Where(line => line.OrderId == order.Id).ToListAsync();
        }
        return orders;
    }

    /// <summary>Never gives its connection back to the pool.</summary>
    private async Task<object?> CountOrdersAsync()
    {
        NpgsqlConnection connection = await database.OpenConnectionAsync();
        await using var command = new NpgsqlCommand("""SELECT count(*) FROM "Orders" """, connection);
        return await command.ExecuteScalarAsync();
    }

    /// <summary>Fails with the whole connection string in its message, as such checks often do.</summary>
    public static async Task CheckAsync(string connectionString)
    {
        try
        {
            await using var connection = new NpgsqlConnection(connectionString);
            await connection.OpenAsync();
        }
        catch (NpgsqlException cause)
        {
            throw new InvalidOperationException($"Cannot connect with {connectionString}", cause);
        }
    }
}
