-- A small shop for the project beside this file.
create table customers (id bigint primary key, name text not null, region text not null);
create table orders (id bigint primary key, customer_id bigint not null, total decimal(12, 2) not null);

insert into customers values (1, 'Amara', 'north'), (2, 'Chen', 'south'), (3, 'Dolores', 'north');
insert into orders values (1, 1, 20.00), (2, 1, 12.50), (3, 2, 99.90), (4, 3, 5.00);
