-- +goose Up
select;
