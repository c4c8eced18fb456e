select
    order_id,
    sum(amount) as paid,
    coalesce(sum(amount) filter (where method = 'voucher'), 0) as paid_by_voucher
from stg_payments
where order_id is not null
group by order_id
