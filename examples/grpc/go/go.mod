module tailrace.example/client

go 1.19
