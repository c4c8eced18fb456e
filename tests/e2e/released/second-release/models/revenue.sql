select region, count(*) as orders, sum(total) as total
from orders join customers on customers.id = orders.customer
where total >= $least
group by region
