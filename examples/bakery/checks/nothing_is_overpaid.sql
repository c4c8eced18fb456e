select o.order_id, o.total, sum(p.amount) as paid
from orders o
join stg_payments p on p.order_id = o.order_id
group by o.order_id, o.total
having sum(p.amount) > o.total
