module goshapes

go 1.18
