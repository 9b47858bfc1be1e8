# A Sinatra service, called through Rack so that it never waits: ruby shop.rb CPU_SECONDS
# It starts once its standard input has ended.
require "json"
require "rack/mock"
require "sinatra/base"

class Shop < Sinatra::Base
  ITEMS = Array.new(30) { |id| { id: id, name: "Nuts & bolts <#{id}>", price: id * 1.25 } }

  set :environment, :production
  enable :sessions, :raise_errors
  template(:list) { <<~'HTML' }
    <% Shop::ITEMS.each do |item| %>
      <a href="<%= url("/items/#{item[:id]}") %>"><%= Rack::Utils.escape_html(item[:name]) %></a>
    <% end %>
  HTML

  get("/items") { erb :list }

  get "/items/:id" do
    content_type :json
    ITEMS.fetch(Integer(params[:id])).to_json
  end

  post "/basket" do
    session[:item] = params[:item]
    redirect "/items"
  end
end

def visit(client)
  answers = [client.get("/items"), client.get("/items/7"), client.post("/basket", params: { item: 7 })]
  raise answers.inspect unless answers.map(&:status) == [200, 200, 302]
end

client = Rack::MockRequest.new(Shop)
visit(client)
puts "held"
$stdout.flush
$stdin.read
visit(client) while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < Float(ARGV[0])
exit!(0)
