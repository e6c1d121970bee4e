package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// listOf yields the items that each page of a listing has in field. Empty filters are not sent.
func listOf[T any](ctx context.Context, c *Client, path, field string, filter map[string]string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		query := url.Values{}
		for name, value := range filter {
			if value != "" {
				query.Set(name, value)
			}
		}
		for {
			items, next, err := pageOf[T](ctx, c, get(path, query), field)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			query.Set("cursor", next)
		}
	}
}

func pageOf[T any](ctx context.Context, c *Client, r request, field string) (items []T, next string, err error) {
	page, err := call[map[string]jsontext.Value](ctx, c, r)
	if err != nil {
		return nil, "", err
	}
	err = json.Unmarshal(page[field], &items)
	if cursor, more := page["next_cursor"]; more {
		err = errors.Join(err, json.Unmarshal(cursor, &next))
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s does not answer as kiln does: %w", c.config.URL, err)
	}
	return items, next, nil
}
