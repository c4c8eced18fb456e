select customer_id, order_id, placed
from (
    select *, row_number() over (partition by customer_id order by placed desc, order_id desc) as place
    from orders
    where customer_id is not null
) numbered
where place = 1
