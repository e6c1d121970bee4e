// Package compose holds the Dockerfile and the password script of
// docker-compose.yml, and checks that file with Compose's own loader.
package compose
