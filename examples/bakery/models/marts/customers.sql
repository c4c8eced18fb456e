with spending as (
    select customer_id, count(*) as orders, sum(total) as spent
    from orders
    where status = 'delivered'
    group by customer_id
)

select
    c.customer_id,
    c.name,
    c.email_hash,
    coalesce(s.orders, 0) as orders,
    coalesce(s.spent, 0) as spent,
    coalesce(s.spent, 0) >= $regular_spends as is_regular
from stg_customers c
left join spending s on s.customer_id = c.customer_id
