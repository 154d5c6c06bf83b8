module example/tool

go 1.21
