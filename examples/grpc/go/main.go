// Streams a run's text over gRPC, and resumes it when the connection drops.
//
//	./generate.sh && go mod tidy
//	TAILRACE_API_KEY=app-... go run . "Where is my order?" '{"customer": "Ada"}'
package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"tailrace.example/client/gen/runs"
)

const patience = time.Minute

// A stream gives each event of a run once, however many calls that takes.
type stream struct {
	client  runs.RunServiceClient
	start   *runs.StartRunRequest
	runID   string
	last    *runs.Event
	heardAt time.Time
}

// read passes on the events, up to the run's end or pause.
func (s *stream) read(ctx context.Context, handle func(*runs.Event)) error {
	for s.heardAt = time.Now(); ; time.Sleep(200 * time.Millisecond) {
		err := s.attempt(ctx, handle)
		code := status.Code(err)
		if code != codes.Unavailable && code != codes.DeadlineExceeded || time.Since(s.heardAt) > patience {
			return err
		}
	}
}

func (s *stream) attempt(ctx context.Context, handle func(*runs.Event)) error {
	// The deadline ends only this call, not the run. It is how a connection that died without a word is noticed.
	ctx, cancel := context.WithTimeout(ctx, patience/2)
	defer cancel()
	next, err := s.open(ctx)
	for err == nil && s.last.GetRunFinished() == nil && s.last.GetRunPaused() == nil {
		var got response
		if got, err = next(); err == nil {
			s.heardAt = time.Now()
			if s.runID == "" {
				s.runID = got.GetRun().GetId()
			}
			for _, s.last = range got.GetEvents() {
				handle(s.last)
			}
		}
	}
	return err
}

type response interface {
	GetRun() *runs.Run
	GetEvents() []*runs.Event
}

func (s *stream) open(ctx context.Context) (func() (response, error), error) {
	if s.runID == "" {
		call, err := s.client.StartRun(ctx, s.start)
		return func() (response, error) { return call.Recv() }, err
	}
	call, err := s.client.FollowRun(ctx, &runs.FollowRunRequest{RunId: s.runID, User: s.start.User, After: s.last.Id})
	return func() (response, error) { return call.Recv() }, err
}

func show(event *runs.Event) {
	switch kind := event.Kind.(type) {
	case *runs.Event_TextChunk:
		fmt.Print(kind.TextChunk.Text)
	case *runs.Event_TextReplaced:
		fmt.Print("\n[The answer starts again.]\n", kind.TextReplaced.Text)
	case *runs.Event_RunPaused:
		log.Fatal("The run waits for a person.")
	case *runs.Event_RunFinished:
		if kind.RunFinished.Status == runs.Status_STATUS_FAILED {
			log.Fatal(kind.RunFinished.Error)
		}
		fmt.Println()
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	address := os.Getenv("TAILRACE_GRPC")
	if address == "" {
		address = "127.0.0.1:50051"
	}
	// An event holds a node's values, which may pass the default of 4 MiB.
	anySize := grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))
	connection, err := grpc.Dial(address, grpc.WithInsecure(), anySize)
	check(err)
	defer connection.Close()

	// A start that is cut off may or may not have been stored. With the same key, asking again never makes a second run.
	key := make([]byte, 16)
	_, err = rand.Read(key)
	check(err)
	start := &runs.StartRunRequest{
		User: "example", Query: flag.Arg(0), InputsJson: flag.Arg(1), IdempotencyKey: hex.EncodeToString(key),
	}
	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+os.Getenv("TAILRACE_API_KEY"))
	run := stream{client: runs.NewRunServiceClient(connection), start: start}
	check(run.read(ctx, show))
}
