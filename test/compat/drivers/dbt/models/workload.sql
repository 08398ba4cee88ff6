{{ config(materialized='table') }}
select desk, nations from {{ ref('desks') }} join {{ ref('regions') }} using (regionkey)
