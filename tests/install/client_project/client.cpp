// Usage: client HOST:PORT TEXT
#include <grpcpp/grpcpp.h>

#include <iostream>

#include "plexus/v1/chat.grpc.pb.h"

int main(int /*argc*/, char** argv) {
  const auto channel = grpc::CreateChannel(argv[1], grpc::InsecureChannelCredentials());
  plexus::v1::ChatRequest request;
  request.set_max_tokens(8);
  plexus::v1::ChatMessage& message = *request.add_messages();
  message.set_role("user");
  message.add_parts()->set_text(argv[2]);

  grpc::ClientContext context;
  const auto replies = plexus::v1::Chat::NewStub(channel)->Complete(&context, request);
  for (plexus::v1::ChatResponse reply; replies->Read(&reply);) std::cout << reply.text();
  return replies->Finish().ok() ? 0 : 1;
}
