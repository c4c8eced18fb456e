select placed as day, count(*) as orders, sum(total) as sales
from orders
where status = 'delivered' and placed is not null
group by placed
