select l.sku, sum(l.quantity) as sold, sum(l.amount) as sales
from order_lines l
join orders o on o.order_id = l.order_id
where o.status = 'delivered'
group by l.sku
