with totals as (
    select order_id, sum(amount) as total
    from order_lines
    group by order_id
)

select o.order_id, o.customer_id, o.placed, o.status, t.total, coalesce(p.paid, 0) as paid
from stg_orders o
left join totals t on t.order_id = o.order_id
left join order_payments p on p.order_id = o.order_id
