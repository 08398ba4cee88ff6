{{ config(materialized='table') }}
select manager, nations from {{ ref('managers') }} join {{ ref('regions') }} using (regionkey)
